import{$t as e,C,Dt as g,Et as b,In as i,Tt as a,U as o,Wt as s,_,_r as l,at as u,bt as d,ct as f,h,mt as m,n,p,pr as c,v,xt as y}from"./index-B0IAXUfc.js";import{t}from"./Bench-24mXbtLJ.js";import{t as x}from"./source-ibX0ai2v.js";import{n as S,r,t as w}from"./usePreview-DkZSt-Fx.js";import{t as T}from"./values-DOVAc4kZ.js";import{t as E}from"./Review-Dgg76fFi.js";import{t as D}from"./SaveBar-B4Gz4KUh.js";var O=l(c(),1),k=i(),A=`apiVersion: slipway.dev/v1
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
`;function j(){let{name:e}=g({from:`/edit/catalog`}),[C,b]=[f(`catalog`,e,A),o(`publish`)];return k.jsx(h,{title:e?`Fields of ${e}`:`New catalog`,under:e?k.jsx(a,{to:`/catalogs/$name`,params:{name:e},children:e}):k.jsx(a,{to:`/catalogs`,children:`Catalogs`}),children:b?k.jsx(v,{query:C,children:C=>k.jsx(M,{stored:e,initial:C},e)}):k.jsx(_,{children:`Writing a catalog takes the role author.`})})}function M({stored:g,initial:i}){let a=n(`catalog ${g??``}`),o=a.value??i,[_,l]=O.useState({}),[f,h]=O.useState(),[c,A]=[u().data,b()],j=S({text:o,values:T(_)},async({text:e,values:C},g)=>y(m.POST(`/v1/previews/record`,{signal:g,body:{draft:await d(e),record:{name:``,values:C}}}))),M=new x(o).textAt([`metadata`,`name`]),N=M!==g&&c?.some(({metadata:e})=>e.name===M);return k.jsxs(k.Fragment,{children:[N&&k.jsxs(C,{tone:`warn`,children:[`There is a catalog `,M,` already. Give this one another name.`]}),k.jsxs(`div`,{className:`split`,children:[k.jsx(t,{text:o,onChange:a.set,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!g},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!g}],preview:j.data}),k.jsx(p,{title:`Preview of the record form`,children:k.jsx(v,{query:j,children:C=>C.entries?.length?k.jsx(r,{entries:C.entries,values:_,errors:w(C),onChange:({key:e},C)=>l({..._,[e]:C})}):k.jsx(e,{c:`dimmed`,children:`There are no fields to show.`})})})]}),k.jsx(D,{draft:a,children:k.jsx(s,{variant:`filled`,disabled:N,onClick:()=>void d(o).then(h),children:`Review the plan`})}),f&&k.jsx(E,{title:`Save ${M}`,verb:`Save`,change:{files:[f]},onClose:()=>h(void 0),onStarted:a.discard,onReleased:()=>void A({to:`/catalogs/$name`,params:{name:M}})})]})}export{j as CatalogEditor};