import{C,Ft as y,H as b,Ht as x,Kr as e,Lt as a,O,Ot as s,P,T,Ut as u,Vt as d,Xr as f,hr as p,jn as m,k,vt as g,xn as _,xt as v}from"./index-BVqQ_RS0.js";import{t}from"./Bench-CmqMw_8s.js";import{n,r,t as S}from"./useDocumentDraft-BJ0zl_v9.js";import{i,n as w,r as l,t as E}from"./usePreview-CjVJ4pz7.js";import{t as D}from"./values-kF6eGAHT.js";import{t as o}from"./Review-BUjx5-Zh.js";import{n as h,t as A}from"./ReadOnly-CoM3FsTC.js";import{t as j}from"./SaveBar-DqsGhEKV.js";var M=f(e(),1),N=p(),c=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function F(){let{name:C}=u({from:`/edit/catalog`}),[y,x,e]=[v(`catalog`,C,c),b(`publish`),h(`catalog`,C)];return N.jsx(T,{title:C?`Fields of ${C}`:`New catalog`,under:C?N.jsx(d,{to:`/catalogs/$name`,params:{name:C},children:C}):N.jsx(d,{to:`/catalogs`,children:`Catalogs`}),children:e?N.jsx(A,{lock:e}):x?N.jsx(k,{query:y,children:y=>N.jsx(I,{stored:C,initial:y},C)}):N.jsx(O,{children:`Writing a catalog takes the role author.`})})}function I({stored:b,initial:e}){let{draft:O,text:T,base:u,lost:d,set:f,setText:p}=S(`catalog ${b??``}`,e),[k,v]=M.useState({}),[h,A]=M.useState(),[c,F]=[g().data,x()],I=w(C=>({text:T,values:D(k,C)}),async({text:C,values:b},x)=>a(s.POST(`/v1/previews/record`,{signal:x,body:{draft:await y(C),record:{name:``,values:b}}}))),L=new r(T).textAt([`metadata`,`name`]),R=L!==b&&c?.some(({metadata:C})=>C.name===L),z={what:`the catalog`,base:u,mine:T,theirs:e};return N.jsxs(N.Fragment,{children:[N.jsx(n,{...z,onMerge:f}),R&&N.jsxs(P,{tone:`warn`,children:[`There is a catalog `,L,` already. Give this one another name.`]}),N.jsxs(`div`,{className:`split`,children:[N.jsx(t,{text:T,onChange:p,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!b},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!b}],preview:I.answer}),N.jsx(C,{title:`Preview of the record form`,children:N.jsx(l,{preview:I,children:C=>C.length>0?N.jsx(i,{entries:C,values:k,errors:E(I.answer),onChange:({key:C},y)=>v({...k,[C]:y})}):N.jsx(m,{c:`dimmed`,children:`There are no fields to show.`})})})]}),N.jsx(j,{draft:O,lost:d,children:N.jsx(_,{variant:`filled`,disabled:R,onClick:()=>void y(T).then(A),children:`Review the plan`})}),h&&N.jsx(o,{title:`Save ${L}`,verb:`Save`,change:{files:[h]},onClose:()=>A(void 0),onStarted:O.discard,onReleased:()=>void F({to:`/catalogs/$name`,params:{name:L}}),children:N.jsx(n,{...z})})]})}export{F as CatalogEditor};