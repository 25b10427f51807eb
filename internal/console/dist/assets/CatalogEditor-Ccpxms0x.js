import{Ct as e,M,Nn as m,St as C,T,Vt as a,Xt as o,_,_t as c,at as l,b,dt as d,h,mr as p,n,nt as f,ur as g,vt as s,wt as v,y}from"./index-Cj2lqEbt.js";import{t}from"./Bench-D_C-emnc.js";import{t as x}from"./source-D_Av7bhq.js";import{n as S,r,t as w}from"./usePreview-BFmiDyvQ.js";import{t as i}from"./values-DOVAc4kZ.js";import{t as E}from"./Review-BV7o7emE.js";import{n as D,t as O}from"./ReadOnly-ODk-2bak.js";import{t as k}from"./SaveBar-TEgHjPD7.js";var A=p(g(),1),j=m(),u=`apiVersion: slipway.dev/v1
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
`;function N(){let{name:e}=v({from:`/edit/catalog`}),[m,T,a]=[l(`catalog`,e,u),M(`publish`),D(`catalog`,e)];return j.jsx(_,{title:e?`Fields of ${e}`:`New catalog`,under:e?j.jsx(C,{to:`/catalogs/$name`,params:{name:e},children:e}):j.jsx(C,{to:`/catalogs`,children:`Catalogs`}),children:a?j.jsx(O,{lock:a}):T?j.jsx(b,{query:m,children:M=>j.jsx(P,{stored:e,initial:M},e)}):j.jsx(y,{children:`Writing a catalog takes the role author.`})})}function P({stored:M,initial:m}){let C=n(`catalog ${M??``}`),_=C.value??m,[l,p]=A.useState({}),[g,v]=A.useState(),[y,D]=[f().data,e()],O=S({text:_,values:i(l)},async({text:e,values:M},m)=>s(d.POST(`/v1/previews/record`,{signal:m,body:{draft:await c(e),record:{name:``,values:M}}}))),u=new x(_).textAt([`metadata`,`name`]),N=u!==M&&y?.some(({metadata:e})=>e.name===u);return j.jsxs(j.Fragment,{children:[N&&j.jsxs(T,{tone:`warn`,children:[`There is a catalog `,u,` already. Give this one another name.`]}),j.jsxs(`div`,{className:`split`,children:[j.jsx(t,{text:_,onChange:C.set,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!M},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!M}],preview:O.data}),j.jsx(h,{title:`Preview of the record form`,children:j.jsx(b,{query:O,children:e=>e.entries?.length?j.jsx(r,{entries:e.entries,values:l,errors:w(e),onChange:({key:e},M)=>p({...l,[e]:M})}):j.jsx(o,{c:`dimmed`,children:`There are no fields to show.`})})})]}),j.jsx(k,{draft:C,children:j.jsx(a,{variant:`filled`,disabled:N,onClick:()=>void c(_).then(v),children:`Review the plan`})}),g&&j.jsx(E,{title:`Save ${u}`,verb:`Save`,change:{files:[g]},onClose:()=>v(void 0),onStarted:C.discard,onReleased:()=>void D({to:`/catalogs/$name`,params:{name:u}})})]})}export{N as CatalogEditor};